// Package selfhosted holds what the sources for clouds that people run themselves share:
// a config file in a Secret, a private CA, and a password that other controllers use too.
package selfhosted

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
)

// PasswordPause follows a refused password, so that we do not lock out an account that others share.
const PasswordPause = 5 * time.Minute

// CA returns the certificates under the first of those keys that is set, or else under a usual one.
func CA(secret *connect.Secret, keys ...string) string {
	return secret.Value(append(keys, "ca.crt", "ca.pem", "cacert", "ca-bundle.pem", "root_ca")...)
}

// NoReply explains a call that got no reply. It leaves out the URL, which changes from call to call.
func NoReply(service string, err error) error {
	if call, ok := errors.AsType[*url.Error](err); ok {
		err = call.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s is not trusted; a private CA goes in the Secret's key ca.crt: %w", service, err)
	}
	return fmt.Errorf("%s: %w", service, err)
}
