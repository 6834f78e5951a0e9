# One held sign, published once, shortly after it ends. It is for displays and logs: act on DiverCommand.
# The header is that of the frame at which it was published.
std_msgs/Header header

# "unknown" for signing that is no sign of the language.
string label
# The stamp of its first frame.
builtin_interfaces/Time start
# Seconds for which it was held.
float32 length
# The mean probability that its frames gave it, from 0 to 1.
float32 confidence
