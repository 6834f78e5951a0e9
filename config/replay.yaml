# In a replay every frame should be answered, however late.
/**/nao_detector_node:
  ros__parameters:
    queue_depth: 100
/**/dare_node:
  ros__parameters:
    queue_depth: 100
