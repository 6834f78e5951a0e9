"""Development tools: the demo, the checks of an installed wheel, and a harness for nodes."""
