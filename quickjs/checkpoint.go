package quickjs

import "github.com/corral-run/corral/sandbox"

// Checkpoint captures a VM that has only parsed, and so holds nothing outside its
// memory. Its values are valid in every VM that is restored from it.
func (vm *VM) Checkpoint() *sandbox.Checkpoint { return vm.instance.Checkpoint() }

// Restore takes a VM that has just started to a checkpoint from the same snapshot.
// See [sandbox.Instance.Restore].
func (vm *VM) Restore(c *sandbox.Checkpoint) bool { return vm.instance.Restore(c) }
