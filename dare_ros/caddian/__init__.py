"""CADDIAN, the diver's language: frames to signs, signs to messages, messages to commands."""
