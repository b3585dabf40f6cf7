# A MAC-learning switch, at the end of the chain: it takes what other transactions leave.
name: switch
module: l2
priority: 10
