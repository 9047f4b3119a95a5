package openai

import (
	"net/http"
	"time"

	"github.com/corral-run/corral/provider"
)

// An API is one of OpenAI's two protocols for calling a model.
type API string

const (
	// APIResponses is POST /responses. OpenAI's current models take tools only there.
	APIResponses API = "responses"
	// APIChat is POST /chat/completions, which nearly every other service has.
	APIChat API = "chat"
)

// Config sets up a [Provider]. Only Models.Default is required.
type Config struct {
	// BaseURL is the service, such as http://localhost:11434/v1. The default is
	// OpenAI's, or OPENAI_BASE_URL if that is set and the key is OPENAI_API_KEY.
	BaseURL string
	// API is the protocol to speak. The default is [APIResponses] at OpenAI's own
	// address, and [APIChat] at any other.
	API API
	// APIKey is the key itself. If it is empty, the key is read from APIKeyEnv.
	APIKey string
	// APIKeyEnv names the variable that holds the key. The default is
	// OPENAI_API_KEY, which may be unset if there is a BaseURL.
	APIKeyEnv string
	// SecretEnv names further variables to keep from children, such as the keys
	// of the host's other providers.
	SecretEnv []string

	Models      provider.Models
	Permissions provider.Permissions
	// Personal, if set, says that the agents work for this machine's user.
	Personal *provider.Personal

	// MaxTurns bounds the model calls of one child. The default is 100.
	MaxTurns int
	// RequestTimeout bounds one attempt at a model call. The default is 10 minutes.
	RequestTimeout time.Duration
	// HTTPClient replaces the default client.
	HTTPClient *http.Client
}
