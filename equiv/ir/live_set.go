package ir

import (
	"iter"
	"slices"
)

// Large parsers have tens of thousands of registers and of nodes, and a node changes the needs of few. So needs
// lie in chunks, and those in pages, and nodes share all chunks and pages but the ones that they change.
const (
	// chunkSize is how many registers share a chunk, and pageSize how many chunks a page. Smaller ones would make
	// each node's list of pages longer, and larger ones each change dearer.
	chunkSize = 32
	pageSize  = 16
	perPage   = chunkSize * pageSize
)

// edit says which edit made a chunk or a page. Only that edit may change it.
type (
	liveChunk[N any] struct {
		needs [chunkSize]N
		edit  int
	}
	livePage[N any] struct {
		chunks [pageSize]*liveChunk[N]
		edit   int
	}
)

// Live holds what is asked of each register at one node. It never changes, and its zero value asks nothing.
type Live[N Need[N]] struct {
	// A page or a chunk that asks nothing is nil, and the last page is not.
	pages []*livePage[N]
}

// Of gives what is asked of a register.
func (l Live[N]) Of(reg Reg) (need N) {
	if int(reg/perPage) >= len(l.pages) || l.pages[reg/perPage] == nil {
		return need
	}
	if chunk := l.pages[reg/perPage].chunks[reg/chunkSize%pageSize]; chunk != nil {
		need = chunk.needs[reg%chunkSize]
	}
	return need
}

// All yields the registers of which something is asked, in rising order.
func (l Live[N]) All() iter.Seq2[Reg, N] {
	return func(yield func(Reg, N) bool) {
		var nothing N
		for p, page := range l.pages {
			for c := 0; page != nil && c < pageSize; c++ {
				chunk, first := page.chunks[c], Reg(p*perPage+c*chunkSize)
				for i := 0; chunk != nil && i < chunkSize; i++ {
					if chunk.needs[i] != nothing && !yield(first+Reg(i), chunk.needs[i]) {
						return
					}
				}
			}
		}
	}
}

func (l Live[N]) equal(other Live[N]) bool {
	sameChunk := func(x, y *liveChunk[N]) bool { return x == y || x != nil && y != nil && x.needs == y.needs }
	return slices.EqualFunc(l.pages, other.pages, func(x, y *livePage[N]) bool {
		return x == y || x != nil && y != nil && slices.EqualFunc(x.chunks[:], y.chunks[:], sameChunk)
	})
}

// liveEditor makes a Live from others, copying each chunk and page at most once.
type liveEditor[N Need[N]] struct {
	live Live[N]
	// edit counts the calls of begin, and made the words of the chunks and pages since the last.
	edit, made int
}

func (e *liveEditor[N]) begin() { *e = liveEditor[N]{edit: e.edit + 1} }

// grow makes room for some pages.
func (e *liveEditor[N]) grow(count int) {
	e.live.pages = append(e.live.pages, make([]*livePage[N], max(count-len(e.live.pages), 0))...)
}

// ownPage gives a page that this edit may change.
func (e *liveEditor[N]) ownPage(index int) *livePage[N] {
	e.grow(index + 1)
	old := e.live.pages[index]
	if old != nil && old.edit == e.edit {
		return old
	}
	own := &livePage[N]{edit: e.edit}
	if old != nil {
		own.chunks = old.chunks
	}
	e.live.pages[index] = own
	e.made += pageSize
	return own
}

func (e *liveEditor[N]) set(reg Reg, need N) {
	if e.live.Of(reg) == need {
		return
	}
	slot := &e.ownPage(int(reg / perPage)).chunks[reg/chunkSize%pageSize]
	if old := *slot; old == nil || old.edit != e.edit {
		*slot = &liveChunk[N]{edit: e.edit}
		if old != nil {
			(*slot).needs = old.needs
		}
		e.made += chunkSize
	}
	(*slot).needs[reg%chunkSize] = need
}

func (e *liveEditor[N]) add(reg Reg, need N) { e.set(reg, e.live.Of(reg).Or(need)) }

// merge asks all that other does too. Of two equal chunks or pages it keeps the older. Otherwise the nodes along a
// row would come to share nothing with its exits, and each merge would look at every register.
func (e *liveEditor[N]) merge(other Live[N]) {
	e.grow(len(other.pages))
	for p, theirs := range other.pages {
		mine := e.live.pages[p]
		switch {
		case mine == nil:
			e.live.pages[p] = theirs
		case theirs != nil && theirs != mine:
			for c, chunk := range &theirs.chunks {
				e.mergeChunk(p, c, chunk)
			}
			if merged := e.live.pages[p]; theirs.edit < merged.edit && theirs.chunks == merged.chunks {
				e.live.pages[p] = theirs
			}
		}
	}
}

func (e *liveEditor[N]) mergeChunk(p, c int, theirs *liveChunk[N]) {
	mine := e.live.pages[p].chunks[c]
	if theirs == nil || theirs == mine {
		return
	}
	if mine == nil {
		e.ownPage(p).chunks[c] = theirs
		return
	}
	both := mine.needs
	for i := range both {
		if both[i] != theirs.needs[i] {
			both[i] = both[i].Or(theirs.needs[i])
		}
	}
	switch {
	case both == mine.needs && mine.edit <= theirs.edit:
	case both == theirs.needs:
		e.ownPage(p).chunks[c] = theirs
	case both != mine.needs:
		e.ownPage(p).chunks[c] = &liveChunk[N]{both, e.edit}
		e.made += chunkSize
	}
}

func (e *liveEditor[N]) finish() Live[N] {
	pages := e.live.pages
	for p, page := range pages {
		if page == nil || page.edit != e.edit {
			continue
		}
		for c, chunk := range &page.chunks {
			if chunk != nil && chunk.edit == e.edit && chunk.needs == [chunkSize]N{} {
				page.chunks[c] = nil
			}
		}
		if page.chunks == [pageSize]*liveChunk[N]{} {
			pages[p] = nil
		}
	}
	for len(pages) > 0 && pages[len(pages)-1] == nil {
		pages = pages[:len(pages)-1]
	}
	return Live[N]{pages}
}

// spent is about the words of memory that the latest edit keeps.
func (e *liveEditor[N]) spent() int { return len(e.live.pages) + e.made }
