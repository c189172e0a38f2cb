package avrorows

// A Rename is an alias of a field, at any depth.
type Rename struct{ From, To string }

// renames appends those from n down, leaving out an alias that is another field's name.
func (n *node) renames(found []Rename) []Rename {
	if n.form == record {
		for _, f := range n.source.Fields {
			for _, alias := range f.Aliases {
				if n.typ.Fields.Index(alias) < 0 {
					found = append(found, Rename{From: alias, To: f.Name})
				}
			}
		}
	}
	for _, child := range n.children {
		found = child.renames(found)
	}
	return found
}
