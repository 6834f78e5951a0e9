"""Find the field's painted lines, their crossings, the penalty marks and the carpet's far edge.

- `found.py` has the result's types.
- `grid.py` describes the network's output. Start there.
- `tracing.py` links the line points on neighbouring scanlines into polylines.
- `finder.py` runs the network and decodes its output.
- `on_ground.py` projects the result onto the ground.
"""
