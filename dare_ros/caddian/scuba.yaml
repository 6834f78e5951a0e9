# The signs that divers already know: `down two ok`, and then a long `ok` to confirm.
# A file of your own that says `base: scuba` keeps each top-level key here that it leaves out.
base: scuba
start: none      # so a message is one order
end: ok
delimiter: none  # so a number is one digit
digits: {one: 1, two: 2, three: 3, four: 4, five: 5}
# Every message has three signs, so one faulty sign never leaves a lone `ok`.
orders:
  up: {numbers: 1}
  down: {numbers: 1}
  follow_me: {signs: [up, down]}
immediate:
  five: {order: stop, hold: 1.5, hold_as_digit: 2.0}
# An idle hand is often a fist, and so is a hand between two signs.
rests: [fist, turning_horizontally, turning_vertically, free_swim]
# Divers flash `ok` all the time, for about a second. Only a much longer one confirms.
confirm: [ok]
confirm_hold: 2.5
