"""Run XNOR networks, whose convolutions work on single bits packed into 64-bit words."""
