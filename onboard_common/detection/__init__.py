"""What every detector here shares: the result type, IoU, NMS and tracking."""
