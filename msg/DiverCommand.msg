# One whole, valid message from the diver, published once.
# The header is that of the frame which completed or confirmed it.
std_msgs/Header header

# Counts from 1. Together with the stamp it is unique across restarts.
uint32 id

# To be carried out in this order.
DiverOrder[] orders

# The mean frame score of the least certain sign, from 0 to 1.
float32 confidence

# The track id in diver/tracks of the diver who gave it. Zero if that is unknown.
uint32 diver_id
