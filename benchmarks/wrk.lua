-- Posts a file's lines in turn, and counts the answers that hold the expected probabilities.
-- Arguments: the file, the field that holds a probability, how many an answer has, a random seed.

local ffi = require("ffi")
ffi.cdef("int usleep(unsigned int microseconds);")

-- A busy event loop accepts one connection a turn. Without a pause between connecting and
-- sending, the wait to be accepted would set the 99th percentile.
local PAUSE_MICROSECONDS = 100000

local bodies, calls, serial, started = {}, 0, 0, os.time()
local pattern, expected, now, worker

-- Global, so that done() can read them from the worker's state.
good, bad = 0, 0

function setup(thread)
  worker = thread
end

function init(args)
  for line in io.lines(args[1]) do
    bodies[#bodies + 1] = line
  end
  pattern = '"' .. args[2] .. '":[%s%[]*([%d.eE+-]+)'
  expected = tonumber(args[3])
  math.randomseed(tonumber(args[4]))
end

local function word()
  return math.random(0, 0xffffffff)
end

local function fill(mark)
  if mark == "NOW" then
    return now
  elseif mark == "ID" then
    -- The harder case: ids in sequence spare the database scattered writes to its index.
    return string.format("%08x%08x%08x%08x", word(), word(), word(), word())
  elseif mark == "NEXT" then
    serial = serial + 1
    return string.format("%d-%010d", started, serial)
  end
end

function request()
  calls = calls + 1
  -- wrk's first call only checks the script; by the second it has connected.
  if calls == 2 then
    ffi.C.usleep(PAUSE_MICROSECONDS)
  end
  now = os.date("!%Y-%m-%dT%H:%M:%SZ")
  return wrk.format("POST", nil, nil, (bodies[calls % #bodies + 1]:gsub("@(%u+)@", fill)))
end

local function probabilities(body)
  local count = 0
  for text in body:gmatch(pattern) do
    local number = tonumber(text)
    if number and number >= 0 and number <= 1 then
      count = count + 1
    end
  end
  return count
end

function response(status, _, body)
  if status == 200 and probabilities(body) == expected then
    good = good + 1
  else
    bad = bad + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"acknowledged": %d, "bad": %d, "seconds": %f, "p50_ms": %f, "p99_ms": %f, "longest_ms": %f}',
    worker:get("good"),
    worker:get("bad") + errors.connect + errors.read + errors.write + errors.timeout,
    (summary.duration - PAUSE_MICROSECONDS) / 1e6,
    latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    latency.max / 1e3
  ))
end
