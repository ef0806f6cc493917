"""Reports of a run: the terminal output, the HTML site, and CSV, Markdown and JUnit files."""
