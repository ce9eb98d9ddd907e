"""One use case a file. The command line, the API and the console all call these."""
