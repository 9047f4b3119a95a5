package openai_test

import (
	"fmt"
	"log"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/openai"
	"github.com/corral-run/corral/provider/worktree"
)

func ExampleNew() {
	p, err := openai.New(openai.Config{
		BaseURL:     "http://localhost:11434/v1",
		Models:      provider.Models{Default: "qwen3", Aliases: map[string]string{"sonnet": "qwen3"}},
		Permissions: provider.Permissions{Write: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"spawn": worktree.Wrap(p)}})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	can, _ := eng.Capabilities("spawn")
	fmt.Println(can.Usage, can.Worktree)
	// Output: true true
}
