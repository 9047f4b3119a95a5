package main

func Example() {
	main()
	// Output:
	// Allow this call of tools.ticket? "{\"title\":\"The build is slow\"}"
	// completed: "opened \"The build is slow\" for acme"
}
