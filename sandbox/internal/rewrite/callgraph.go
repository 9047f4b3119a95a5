package rewrite

type edge struct{ caller, callee uint32 }

// callGraph finds calls such that every recursion must pass through one: the
// direct calls that close a cycle, and the indirect calls of a function that
// may go on to make another.
type callGraph struct {
	closesCycle     map[edge]bool
	callsIndirectly []bool // by function, at any depth
}

func analyse(m *module) callGraph {
	callees := make([][]uint32, len(m.functions))
	callers := make([][]uint32, len(m.functions))
	var indirect []uint32
	for i, f := range m.functions {
		for _, s := range f.sites {
			switch s.op {
			case opCall:
				callees[i] = append(callees[i], s.operand)
				callers[s.operand] = append(callers[s.operand], uint32(i))
			case opCallIndirect:
				indirect = append(indirect, uint32(i))
			}
		}
	}
	return callGraph{backEdges(callees), reachable(callers, indirect)}
}

func backEdges(next [][]uint32) map[edge]bool {
	back := map[edge]bool{}
	seen := make([]bool, len(next))
	onPath := make([]bool, len(next))
	var visit func(uint32)
	visit = func(f uint32) {
		if seen[f] {
			return
		}
		seen[f], onPath[f] = true, true
		for _, g := range next[f] {
			if onPath[g] {
				back[edge{f, g}] = true
			}
			visit(g)
		}
		onPath[f] = false
	}
	for f := range next {
		visit(uint32(f))
	}
	return back
}

func reachable(next [][]uint32, from []uint32) []bool {
	seen := make([]bool, len(next))
	for len(from) > 0 {
		f := from[len(from)-1]
		from = from[:len(from)-1]
		if !seen[f] {
			seen[f] = true
			from = append(from, next[f]...)
		}
	}
	return seen
}
