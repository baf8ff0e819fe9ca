//! Freeing containers that are nested without limit, such as a linked list, on a limited stack.

use std::any::Any;
use std::cell::{Cell, RefCell};

const MAX_DEPTH: usize = 200;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static DEFERRED: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// A container's `Drop` calls this. Deep within others, its `contents` wait for the outermost.
pub(crate) fn discard(contents: impl Any) {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        // While the thread ends, there may be no list any more.
        let _ = DEFERRED.try_with(|waiting| waiting.borrow_mut().push(Box::new(contents)));
        return;
    }
    DEPTH.set(depth + 1);
    drop(contents);
    while depth == 0
        && let Ok(Some(next)) = DEFERRED.try_with(|waiting| waiting.borrow_mut().pop())
    {
        drop(next);
    }
    DEPTH.set(depth);
}
