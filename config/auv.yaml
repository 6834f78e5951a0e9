# docs/dare_node.md and docs/caddian_node.md list every parameter.
/**/caddian_node:
  ros__parameters:
    # A misread sign can still make a valid message, so the diver confirms each one.
    confirm: true
