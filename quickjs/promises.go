package quickjs

// takePromises finds the functions that amendments/promises.wat has taken over.
const takePromises = `({ pending: std.strerror, settle: std.sprintf, watch: bjson.read })`

// Promises returns an object with three functions that are much quicker than the
// language's own means, and check nothing. They must be kept from untrusted code,
// and only a VM from [Boot] has them.
//
//   - pending() returns a new promise.
//   - settle(promise, value, rejects) fulfils or rejects it. A value with a then() is not followed.
//   - watch(value, handler, a, b) calls handler(a, b, outcome, rejected) at the moment
//     when awaiting the value would have ended. Both a and b must be small integers.
func (vm *VM) Promises() Value { return vm.Share(vm.promises) }
