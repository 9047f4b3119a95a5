package sandbox

// A Checkpoint is the state of an instance between calls, kept as its differences
// from the image. It never changes, so any number of instances can go on from it.
type Checkpoint struct {
	size         int
	stackCharged uint32
	patches      patches
}

// Checkpoint captures an instance that is awake.
func (i *Instance) Checkpoint() *Checkpoint {
	return &Checkpoint{i.size, i.stackCharged, copyPatches(i.memory, i.image.differences(i.memory.bytes, nil))}
}

// Size returns the bytes that the checkpoint holds.
func (c *Checkpoint) Size() int64 { return int64(c.patches.size()) }

// Restore takes a new instance to a checkpoint of the same image. The governor is
// charged just what the first instance's was to get there. If that is refused,
// Restore reports false, and the instance is still as new.
func (i *Instance) Restore(c *Checkpoint) bool {
	charge := footprint(int64(c.size)) - footprint(int64(i.size)) + int64(c.stackCharged-i.stackCharged)*stackCost
	if c.size > i.maxSize || i.governor.Grow(charge) != nil {
		return false
	}
	i.size, i.stackCharged = c.size, c.stackCharged
	i.memory.resize(i.size)
	c.patches.apply(i.memory.bytes)
	i.showMemory()
	return true
}
