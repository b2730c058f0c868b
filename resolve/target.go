package resolve

// Target is how a user wants one image in the mirror. The zero value leaves that to the job.
type Target struct {
	// Path is that of its repository below the mirror's prefix, in any layout.
	Path string
	// Tag is one that it gets there.
	Tag  string
	Only PlatformSet
}
