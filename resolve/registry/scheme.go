package registry

import (
	"fmt"
	"net/url"
)

// CheckScheme fails unless an address is HTTPS, or HTTP on one of [Options.PlainHTTP].
func (c *Client) CheckScheme(address *url.URL) error { return c.network.checkScheme(address) }

func (n *network) checkScheme(u *url.URL) error {
	if u.Scheme != "https" && (u.Scheme != "http" || !listed(n.options.PlainHTTP, u.Host)) {
		return plainHTTPError(u.Host, fmt.Errorf("%s://%s has no TLS", u.Scheme, u.Host))
	}
	return nil
}
