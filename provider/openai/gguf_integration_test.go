//go:build integration

package openai

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// tinyModel returns a one-layer llama in the GGUF format, with a token for each
// byte. Its layer does nothing, so each token depends on the last one alone: the
// model says "ok" and stops. Held to a grammar, it closes whatever is open.
func tinyModel() []byte {
	const width, end, firstByte = 64, 2, 3
	const normalToken, unknownToken, controlToken, byteToken = 1, 2, 3, 6
	tokens, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknownToken, controlToken, controlToken}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, byteToken)
	}
	tokens, kinds = append(tokens, "▁"), append(kinds, normalToken) // the space

	// A token is embedded as one of three states, and the output scores the next token for each.
	const start, afterO, afterK = 0, 1, 2
	embedding, output := make([]float32, len(tokens)*width), make([]float32, len(tokens)*width)
	for id := range tokens {
		embedding[id*width+map[int]int{firstByte + 'o': afterO, firstByte + 'k': afterK}[id]] = 1
	}
	for state, next := range map[int]int{start: firstByte + 'o', afterO: firstByte + 'k', afterK: end} {
		for rank, id := range []int{firstByte + '7', firstByte + '{', firstByte + ':', firstByte + ',', firstByte + '}', firstByte + '"', next} {
			output[id*width+state] = float32(2 * (rank + 1))
		}
	}
	ones := make([]float32, width)
	for i := range ones {
		ones[i] = 1
	}

	var file gguf
	file.set("general.architecture", "llama")
	file.set("llama.block_count", uint32(1))
	file.set("llama.context_length", uint32(1<<17))
	file.set("llama.embedding_length", uint32(width))
	file.set("llama.feed_forward_length", uint32(width))
	file.set("llama.attention.head_count", uint32(1))
	file.set("llama.attention.head_count_kv", uint32(1))
	file.set("llama.attention.layer_norm_rms_epsilon", float32(1e-5))
	file.set("tokenizer.ggml.model", "llama")
	file.set("tokenizer.ggml.tokens", tokens)
	file.set("tokenizer.ggml.token_type", kinds)
	file.set("tokenizer.ggml.scores", make([]float32, len(tokens)))
	file.set("tokenizer.ggml.eos_token_id", uint32(end))
	file.add("token_embd", embedding, width, uint64(len(tokens)))
	file.add("output", output, width, uint64(len(tokens)))
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		file.add(name, ones, width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		file.add("blk.0."+name, make([]float32, width*width), width, width)
	}
	return file.bytes()
}

// A gguf is a model file of version 3, as it is being put together.
type gguf struct {
	settings, tensors uint64
	header, data      bytes.Buffer
}

// set adds a setting. All of them must come before the first tensor.
func (g *gguf) set(name string, value any) {
	const uint32Type, int32Type, float32Type, stringType, arrayType uint32 = 4, 5, 6, 8, 9
	g.settings++
	switch v := value.(type) {
	case uint32:
		put(&g.header, name, uint32Type, v)
	case float32:
		put(&g.header, name, float32Type, v)
	case string:
		put(&g.header, name, stringType, v)
	case []int32:
		put(&g.header, name, arrayType, int32Type, uint64(len(v)), v)
	case []float32:
		put(&g.header, name, arrayType, float32Type, uint64(len(v)), v)
	case []string:
		put(&g.header, name, arrayType, stringType, uint64(len(v)))
		for _, text := range v {
			put(&g.header, text)
		}
	}
}

// add adds a tensor, whose size must be a multiple of the format's alignment.
func (g *gguf) add(name string, values []float32, dimensions ...uint64) {
	const float32Tensor = uint32(0)
	g.tensors++
	put(&g.header, name+".weight", uint32(len(dimensions)), dimensions, float32Tensor, uint64(g.data.Len()))
	put(&g.data, values)
}

func (g *gguf) bytes() []byte {
	const alignment = 32
	var file bytes.Buffer
	put(&file, []byte("GGUF"), uint32(3), g.tensors, g.settings, g.header.Bytes())
	put(&file, make([]byte, -file.Len()&(alignment-1)), g.data.Bytes())
	return file.Bytes()
}

func put(to *bytes.Buffer, values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			put(to, uint64(len(text)), []byte(text))
		} else if err := binary.Write(to, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}
