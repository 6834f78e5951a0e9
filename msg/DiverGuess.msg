# What one diver in view shows. The fields are as in DiverAction.
uint32 diver_id
string label
float32 score
bool accepted
