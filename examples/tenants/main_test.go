package main

func Example() {
	main()
	// Output:
	// a second trial run is refused: true
	// completed "still served" out of memory: false
	// error null out of memory: true
	// CANCELLED: the run was cancelled: the engine is shutting down
}
