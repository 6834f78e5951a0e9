"""What a person needs to look over a recorded dive: its HTML page, and a draft of its labels.

`dive_page` builds the page, and `messages` adds a card to it for each message. Both take their
pictures from `frame_history`. The label draft is for training. `recorded` and `old_statuses` let
the page be built from a bag of results, which has no images.
"""
