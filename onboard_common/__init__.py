"""The code that the diver pipeline and the NAO detector share. It imports neither of them."""
