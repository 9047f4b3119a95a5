package provider

import (
	"errors"
	"net/url"
)

// CheckBaseURL accepts the address of a service, or none. It refuses one that
// could hold a credential, since addresses appear in errors and command lines;
// for the same reason its error does not quote it.
func CheckBaseURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case address == "":
		return nil
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("the base URL must be like https://host/v1 or http://localhost:11434/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("the base URL may not have a user, password, query or fragment; put the key in a variable")
	}
	return nil
}
