package datapath

// EdgeFlows counts the flows that fit the chain to this switch's ports and zones.
func (d *Datapath) EdgeFlows() int { return len(d.view.Load().edge) }
