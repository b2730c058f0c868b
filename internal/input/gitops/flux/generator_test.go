package flux

import (
	"testing"

	"github.com/pinmirror/pinmirror/internal/document"
)

func TestTraceCopies(t *testing.T) {
	const two = `[{from: "@a/apps/base/**", to: "@artifact/base/"}, {from: "@a/apps/prod/**", to: "@artifact/prod/"}]`
	for _, test := range []struct{ copies, folder, want string }{
		{`[{from: "@a/infra/**", to: "@artifact/"}]`, "/", "a/infra"},
		{`[{from: "@a/infra/**", to: "@artifact/"}]`, "/controllers", "a/infra/controllers"},
		{`[{from: "@a/**", to: "@artifact/all/"}]`, "/all/web", "a/web"},
		{two, "/prod", "a/apps/prod"},
		{two, "/", ""},
		{two, "/production", ""},
		{`[{from: "@a/base/**", to: "@artifact/base/"}, {from: "@b/prod/**", to: "@artifact/prod/"}]`, "/prod", ""},
		{`[{from: "@a/x/**", to: "@artifact/"}, {from: "@a/y/**", to: "@artifact/"}]`, "/", ""},
		{`[{from: "@a/infra/*.yaml", to: "@artifact/"}]`, "/", ""},
	} {
		_, roots, err := document.Parse("", []byte(test.copies))
		if err != nil {
			t.Fatal(err)
		}
		if alias, folder := traceCopies(roots[0].Items(), test.folder); alias+folder != test.want {
			t.Errorf("%s of %s is %q, want %q", test.folder, test.copies, alias+folder, test.want)
		}
	}
}
