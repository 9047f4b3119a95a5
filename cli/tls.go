package cli

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"
)

// renewingTLS reads a certificate and its key, and reads them again every minute,
// so that a renewal needs no restart.
func (a *app) renewingTLS(certFile, keyFile string) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
	}
	var mu sync.Mutex
	current, readAt := &first, time.Now()
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) < time.Minute {
			return current, nil
		}
		readAt = time.Now()
		if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
			current = &renewed
		} else {
			a.logger.Warn("cannot read the certificate again, and so keeps the one that it has", "error", err)
		}
		return current, nil
	}}, nil
}
