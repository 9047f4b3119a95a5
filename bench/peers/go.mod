module github.com/corral-run/corral/bench/peers

go 1.26.0

require (
	github.com/corral-run/corral v0.0.0
	github.com/dop251/goja v0.0.0-20261118204651-8dfece3d1e1d
	github.com/fastschema/qjs v0.0.6
)

require (
	github.com/dlclark/regexp2/v2 v2.11.0 // indirect
	github.com/go-sourcemap/sourcemap v2.1.3+incompatible // indirect
	github.com/google/pprof v0.0.0-20230207041349-798e818bf904 // indirect
	github.com/tetratelabs/wazero v1.12.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/corral-run/corral => ../..

// The newest on which stock qjs starts.
replace github.com/tetratelabs/wazero => github.com/tetratelabs/wazero v1.11.0
