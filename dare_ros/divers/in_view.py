# ruff: noqa
from dare_ros.divers.assembly import assemble as assemble, min_scores as min_scores
from dare_ros.divers.boxes import share_in as share_in, size_of as size_of
from dare_ros.divers.findings import Diver as Diver, InView as InView, RaisedHand as RaisedHand
from dare_ros.divers.hand_assignment import Signer as Signer, signers as signers
from dare_ros.signs.close_ups import CLOSE_UP_SIDE as CLOSE_UP_SIDE, close_up_of as close_up_of
