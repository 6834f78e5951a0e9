"""The networks in PyTorch. Each takes BGR floats from 0 to 255, as (N, 3, height, width)."""
