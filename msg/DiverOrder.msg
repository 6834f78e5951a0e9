# One step of a mission. Zero is no action, so that an unfilled order does nothing.
uint8 UNKNOWN=0
uint8 UP=1
uint8 DOWN=2
uint8 BACKWARDS=3
uint8 MOSAIC=4
uint8 PHOTO=5
uint8 CARRY=6
uint8 BOAT=7
uint8 HERE=8
uint8 STOP=9     # drop the mission and hold still
uint8 CUSTOM=10  # an order of a team's own language: see name
uint8 action

# Metres: a relative move's length, a mosaic's two sides, or a photo's altitude if one was signed.
uint32[] numbers

# True for "photo here".
bool here

# The order as the language names it, such as "up", "stop" or "follow_me".
string name
