package main

func Example() {
	main()
	// Output:
	// agent 1 "one two three" completed
	// agent 2 "a secret" failed
	// lost agent 2: refusal: "will not read secrets"
	// completed: [3,null]
}
