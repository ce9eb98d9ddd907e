"""What decisions cost: evaluations, reports, exports and the monitor."""
