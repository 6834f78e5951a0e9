# The divers in one frame, surest first. The header is the left image's.
std_msgs/Header header

# False for a model that finds no divers: then an empty list does not mean that there are none.
bool divers_known
Diver[] divers
