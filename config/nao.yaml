# Both cameras' detectors. docs/nao_detector_node.md lists every parameter.
/**/nao_detector_node:
  ros__parameters:
    # A soccer robot wants the newest frame and no other.
    queue_depth: 1
    # Set this to feed soccer_ipm; it needs the package soccer_vision_2d_msgs.
    publish_soccer_msgs: false
