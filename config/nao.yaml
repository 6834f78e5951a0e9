# Both cameras' detectors. docs/nao_detector_node.md lists every parameter.
/**/nao_detector_node:
  ros__parameters:
    # A soccer robot wants the newest frame and no other.
    queue_depth: 1
