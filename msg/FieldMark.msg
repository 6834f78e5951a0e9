# A crossing of two painted lines, or a penalty mark.
uint8 KIND_UNKNOWN=0
uint8 KIND_L=1
uint8 KIND_T=2
uint8 KIND_X=3
uint8 KIND_PENALTY_MARK=4
uint8 kind

# Its centre, in pixels of the input image.
float32 x
float32 y

# The detector's confidence, from 0 to 1.
float32 score

# Its centre in metres in the array's ground_frame. Ignore the numbers unless ground_known is true.
bool ground_known
float32 ground_x
float32 ground_y
