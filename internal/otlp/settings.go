package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Environment is the variables that say where traces go.
type Environment map[string]string

// TakeEnvironment reads them, and removes those that hold credentials from the
// process, so that no agent or command inherits them.
func TakeEnvironment() Environment {
	env := Environment{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "OTEL_") {
			continue
		}
		env[name] = strings.TrimSpace(value)
		hasLogin := strings.HasSuffix(name, "_ENDPOINT") && strings.ContainsAny(value, "@?")
		if strings.HasPrefix(name, prefix) && (strings.HasSuffix(name, "_HEADERS") || hasLogin) {
			_ = os.Unsetenv(name)
		}
	}
	return env
}

const prefix = "OTEL_EXPORTER_OTLP_"

// setting returns the variable for traces, or else the one for all signals.
func (e Environment) setting(suffix string) (name, value string) {
	if name = prefix + "TRACES_" + suffix; e[name] == "" {
		name = prefix + suffix
	}
	return name, e[name]
}

// wanted reports whether traces are to be exported. That takes an endpoint, or the exporter's name.
func (e Environment) wanted() (bool, error) {
	_, endpoint := e.setting("ENDPOINT")
	exporters := strings.FieldsFunc(strings.ToLower(e["OTEL_TRACES_EXPORTER"]), func(r rune) bool { return r == ',' || r == ' ' })
	switch {
	case strings.EqualFold(e["OTEL_SDK_DISABLED"], "true"), slices.Contains(exporters, "none"):
		return false, nil
	case len(exporters) > 0 && !slices.Contains(exporters, "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q, and the only exporter here is otlp", e["OTEL_TRACES_EXPORTER"])
	}
	return endpoint != "" || len(exporters) > 0, nil
}

// client's errors name a variable, and never quote one that may hold a credential.
func (e Environment) client() (c *client, err error) {
	if name, protocol := e.setting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return nil, fmt.Errorf("%s is %.40q, and the only protocol here is http/protobuf, which collectors usually take on port 4318", name, protocol)
	}
	c = &client{http: &http.Client{
		Timeout: 10 * time.Second,
		// The headers are for this endpoint alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if name, timeout := e.setting("TIMEOUT"); timeout != "" {
		milliseconds, err := strconv.ParseUint(timeout, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s must be a number of milliseconds", name)
		}
		c.http.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	name, compression := e.setting("COMPRESSION")
	if c.gzip = strings.EqualFold(compression, "gzip"); !c.gzip && compression != "" && !strings.EqualFold(compression, "none") {
		return nil, fmt.Errorf("%s must be gzip or none", name)
	}
	if c.endpoint, err = e.endpoint(); err != nil {
		return nil, err
	}
	if c.headers, err = e.headers(); err != nil {
		return nil, err
	}
	secure, err := e.tlsConfig()
	c.http.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	return c, err
}

func (e Environment) endpoint() (*url.URL, error) {
	name, value := e.setting("ENDPOINT")
	endpoint, err := url.Parse(cmp.Or(value, "http://localhost:4318"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("%s must be a URL, such as http://localhost:4318", name)
	}
	if name == prefix+"ENDPOINT" { // the one for traces is whole
		endpoint.Path = strings.TrimSuffix(endpoint.Path, "/") + "/v1/traces"
	}
	return endpoint, nil
}

func (e Environment) headers() (http.Header, error) {
	name, list := e.setting("HEADERS")
	headers := http.Header{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if key = strings.TrimSpace(key); err != nil || !found || !isHeaderName(key) {
			return nil, fmt.Errorf("%s must be name=value pairs with commas between them, and a %% in a value must be written %%25", name)
		}
		headers.Set(key, value)
	}
	return headers, nil
}

// isHeaderName catches a value that was written as "Name: value", which net/http would quote in its error.
func isHeaderName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func (e Environment) tlsConfig() (*tls.Config, error) {
	cfg := &tls.Config{}
	if name, path := e.setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %w", name, cmp.Or(err, errors.New("the file has no PEM certificate")))
		}
	}
	if name, path := e.setting("CLIENT_CERTIFICATE"); path != "" {
		keyName, keyPath := e.setting("CLIENT_KEY")
		pair, err := tls.LoadX509KeyPair(path, keyPath)
		if err != nil { // which might quote a key that was given in place of its path
			return nil, fmt.Errorf("%s and %s must name PEM files with a certificate and its key", name, keyName)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
