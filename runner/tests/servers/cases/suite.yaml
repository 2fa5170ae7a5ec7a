model: hostile
repeats: 1
contain: true
