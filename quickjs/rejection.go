package quickjs

import "slices"

// rejections follows the promises that were rejected while they had no handler.
// It holds a reference to each, so that it can look later for a handler. An
// entry is far smaller than its promise, so the guest's memory limit bounds them.
type rejections struct {
	report   func(Thrown)
	promises []Value
	kept     int // by the last sweep
}

// maxDescribed bounds the work of one sweep, as the last one is not metered.
const maxDescribed = 5000

// OnUnhandledRejection has report called with the reason of each rejected
// promise that never gets a handler. That is known once the script has let go
// of the promise, or else at [VM.ReportRejections]. Report must not use the VM.
func (vm *VM) OnUnhandledRejection(report func(Thrown)) { vm.rejections.report = report }

// ReportRejections reports the promises that have no handler yet. Call it when
// no more code will run. It works after an error too.
func (vm *VM) ReportRejections() {
	if len(vm.rejections.promises) == 0 {
		return
	}
	if vm.instance.Memory() == nil {
		vm.call(fnFree, 0) // any call wakes a suspended guest
	}
	vm.reportUnhandled(vm.rejections.promises)
	vm.rejections.promises = nil
}

// rejected hears of a promise that is about to be rejected, and has no handler.
func (vm *VM) rejected(promise Value) {
	r := &vm.rejections
	if r.report == nil {
		return
	}
	if len(r.promises) > 2*r.kept+4 {
		vm.sweepRejections()
	}
	r.promises = append(r.promises, vm.Share(promise))
}

// sweepRejections lets go of the promises whose fate is known: those that have
// a handler now, and those that nothing else refers to.
func (vm *VM) sweepRejections() {
	r, heap := &vm.rejections, vm.heap()
	var decided []Value
	r.promises = slices.DeleteFunc(r.promises, func(promise Value) bool {
		known := heap.isHandled(promise) || heap.references(promise) == 1
		if known {
			decided = append(decided, promise)
		}
		return known
	})
	r.kept = len(r.promises)
	vm.reportUnhandled(decided)
	for _, promise := range decided {
		vm.Free(promise)
	}
}

func (vm *VM) reportUnhandled(promises []Value) {
	heap, described := vm.heap(), 0
	for _, promise := range promises {
		if heap.isHandled(promise) {
			continue
		}
		thrown := Thrown{Message: "an error that is not shown, as there were so many"}
		if described++; described <= maxDescribed {
			thrown = vm.Describe(heap.value(heap.promiseState(promise) + promiseResult))
		}
		vm.rejections.report(thrown)
	}
}

func (h *heap) references(v Value) uint32 { return h.u32(v.address()) }

func (h *heap) promiseState(promise Value) uint32 { return h.u32(promise.address() + objectOpaque) }

func (h *heap) isHandled(promise Value) bool {
	return byte(h.u32(h.promiseState(promise)+promiseHandled)) != 0
}
