"""Binary convolutions on packed bits."""
