# The detectors of both cameras. docs/nao_detector_node.md lists every parameter.
/**/nao_detector_node:
  ros__parameters:
    # Keep only the newest frame, so that results are never late.
    queue_depth: 1
    # Set this to false if your team has its own line detector. The markings then cost no time.
    markings: true
    # Set this to true to feed soccer_ipm. It needs the package soccer_vision_2d_msgs.
    publish_soccer_msgs: false
    # Each team's jersey colours in this game, such as "blue,black". Include the goalkeeper's.
    own_jerseys: ""
    opponent_jerseys: ""
    # The frame in /tf in which positions are given. It must be level, on the ground.
    ground_frame: base_footprint
    # Sizes in metres, for a game that is not between NAOs. See docs/nao_other_robots.md.
    robot_height: 0.57
    tallest_robot_height: 0.0
    ball_diameter: 0.1

# The node that joins both cameras into one list, and tracks the ball. See docs/nao_field_node.md.
/**/nao_field_node:
  ros__parameters:
    # Seconds for which a robot out of view is kept. Make it longer than one sweep of the head.
    memory: 6.0
    # Give the same height as above.
    robot_height: 0.57
