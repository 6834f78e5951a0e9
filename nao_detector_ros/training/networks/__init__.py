"""Network definitions. Each takes BGR pixels from 0 to 255, as NCHW floats."""
