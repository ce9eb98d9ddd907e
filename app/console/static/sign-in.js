// A link carries its one-time token after the #, which no server or proxy logs.

const token = new URLSearchParams(location.hash.slice(1)).get("once");
if (token) {
  history.replaceState(null, "", location.pathname);
  const form = document.getElementById("by-link");
  form.elements.token.value = token;
  form.submit();
}
