package openai

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
)

const shedMark = "\n[the rest was dropped to fit your context; ask for small parts if you need it]"

// shed drops half of the text of the tool results, oldest first, and reports
// whether there was any to drop.
func (c *conversation) shed() bool {
	var results []*entry
	total := 0
	for i, e := range c.entries {
		if e.role == roleTool && len(e.text) > 2*len(shedMark) {
			results, total = append(results, &c.entries[i]), total+len(e.text)
		}
	}
	excess := total / 2
	for _, e := range results {
		if excess <= 0 {
			break
		}
		kept := max(0, len(e.text)-excess-len(shedMark))
		excess -= len(e.text) - kept - len(shedMark)
		e.text = strings.ToValidUTF8(e.text[:kept], "") + shedMark
	}
	return total > 0
}

// A window is what an agent knows of a model's context. It is needed for Ollama,
// which sends no error for a conversation that does not fit. It leaves out the
// oldest messages, the task first, or cuts the only one short, and answers the rest.
type window struct {
	ollama bool
	size   int64 // in tokens, or 0 if the service has not said
	// The last request that was read whole had these sizes.
	tokens, bytes int64
}

// holds reports whether a request is sure enough to fit. Usage cannot show
// afterwards that a short task was left out, so this errs on the safe side.
func (w window) holds(bytes int) bool {
	const leastTokensPerByte = 0.4 // numbered lines of code take about 0.3
	if w.size == 0 || w.bytes == 0 {
		return true
	}
	perByte := max(leastTokensPerByte, float64(w.tokens)/float64(w.bytes))
	return w.tokens+int64(perByte*float64(int64(bytes)-w.bytes)) < w.size
}

func (w window) overflow() error {
	if w.size == 0 {
		return failure{engine.ReasonContext, "the service read only part of the conversation, as Ollama does when it does not fit the context" + ollamaAdvice}
	}
	return failure{engine.ReasonContext, fmt.Sprintf("the conversation does not fit the model's context of %d tokens, and Ollama would drop the task", w.size) + ollamaAdvice}
}

const ollamaAdvice = "; start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768"

func (w window) advice() string {
	if w.ollama {
		return ollamaAdvice
	}
	return ""
}

// checkContext returns an overflow if a reply's usage shows one. Otherwise it
// returns readErr, the error of reading that reply.
func (a *agent) checkContext(ctx context.Context, reply gjson.Result, usage engine.Usage, requestBytes int, readErr error) error {
	w := &a.window
	if !w.ollama && reply.Get("system_fingerprint").Str == "fp_ollama" {
		w.ollama, w.size = true, a.service.ollamaContext(ctx, a.model)
	}
	switch {
	case w.wasCutToFit(usage.InputTokens, requestBytes),
		w.mayBeTruncated(usage) && usage.InputTokens < a.leastTokens():
		return w.overflow()
	case errors.Is(readErr, errCutOff) && usage.InputTokens > usage.OutputTokens && usage.Total()%1024 == 0:
		// Local servers let an answer run to the end of the context, whose size is a round number.
		return failure{engine.ReasonContext, fmt.Sprintf("the answer was cut off where the model's context of %d tokens ends", usage.Total())}
	}
	if usage.InputTokens > 0 {
		w.tokens, w.bytes = usage.InputTokens, int64(requestBytes)
	}
	return readErr
}

// wasCutToFit reports whether a count of input tokens is what Ollama leaves of a
// message that is too long: the whole context or, in newer versions, half and two more.
func (w window) wasCutToFit(tokens int64, requestBytes int) bool {
	return w.size > 0 && (tokens >= w.size-1 || tokens == w.size/2+2 && int64(requestBytes) > 3*w.size)
}

// mayBeTruncated reports whether a count of input tokens that is too low would
// mean that input was dropped. It need not: some services leave cached tokens
// out, and mocks give one small figure for every call.
func (w window) mayBeTruncated(usage engine.Usage) bool {
	const smallestContext = 2048
	tokens := usage.InputTokens
	if w.ollama {
		return tokens >= smallestContext/2 || w.tokens > 0 && tokens > 0 && tokens != w.tokens
	}
	// Behind a gateway, the only sign is a count that is all but a power of two, as a context's size is.
	// Adding one and clearing two bits lets it be one less, or up to two more.
	return usage.CachedTokens == 0 && tokens+1 >= smallestContext && bits.OnesCount64(uint64((tokens+1)&^3)) == 1
}

// leastTokens is the fewest tokens that the conversation can take: tokenizers
// do not join words, and their tokens are under eight letters long on average.
func (c *conversation) leastTokens() int64 {
	var words, letters int
	for _, e := range c.entries {
		for word := range strings.FieldsFuncSeq(e.text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			words++
			letters += utf8.RuneCountInString(word)
		}
	}
	return int64(max(words, letters/8))
}

// ollamaContext asks Ollama what context it has loaded a model with, and returns 0 if it does not say.
func (s *service) ollamaContext(ctx context.Context, model string) int64 {
	res, _ := s.send(ctx, http.MethodGet, "../api/ps", nil)
	for _, loaded := range gjson.Get(res.body, "models").Array() {
		if name := loaded.Get("name").Str; strings.EqualFold(name, model) || strings.EqualFold(name, model+":latest") {
			return max(0, loaded.Get("context_length").Int())
		}
	}
	return 0
}
