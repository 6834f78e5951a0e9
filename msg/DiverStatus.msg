# What the diver should be shown. Published on every change and kept for late subscribers.
std_msgs/Header header

uint8 STATE_WAITING=0     # not listening until end_comm, or until a pause with no sign
uint8 STATE_READY=1       # start_comm begins a message
uint8 STATE_LISTENING=2   # inside a message
uint8 STATE_CONFIRMING=3  # read_back is sent on "start_comm end_comm"
uint8 STATE_ACCEPTED=4    # the command was published; ready for the next
uint8 STATE_REFUSED=5     # the message was dropped; ready for the next
uint8 STATE_STOPPED=6     # an immediate order such as stop was published; otherwise as WAITING
uint8 state

# Why the last message was dropped. It stays set until the next one begins.
uint8 REFUSAL_NONE=0
uint8 REFUSAL_GRAMMAR=1
uint8 REFUSAL_LIMIT=2
uint8 REFUSAL_UNCLEAR_SIGN=3
uint8 REFUSAL_TIMEOUT=4
uint8 REFUSAL_CAMERA_GAP=5
uint8 REFUSAL_BAD_STAMPS=6
uint8 REFUSAL_NOT_READY=7
uint8 REFUSAL_CANCELLED=8
uint8 refusal

# The signs of the current or last message.
string[] signs

# Its orders in words, such as "up 2 m". Empty until the message is whole and valid.
string read_back

# One line for a display.
string text

# Names the message that was read back, for diver/confirm_message. Zero if there is none.
uint32 message_id
