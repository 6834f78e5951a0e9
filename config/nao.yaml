# Both cameras' detectors. docs/nao_detector_node.md lists every parameter.
/**/nao_detector_node:
  ros__parameters:
    # A soccer robot wants the newest frame and no other.
    queue_depth: 1
    # Set this to feed soccer_ipm; it needs the package soccer_vision_2d_msgs.
    publish_soccer_msgs: false
    # Each side's colours for this game, goalkeepers' included, such as "blue,black".
    own_jerseys: ""
    opponent_jerseys: ""
    # A level frame on the ground under the robot, in /tf.
    ground_frame: base_footprint

# One list from both cameras. See docs/nao_field_node.md.
/**/nao_field_node:
  ros__parameters:
    # Seconds for which a robot out of view is kept: longer than one sweep of the head.
    memory: 6.0
