use std::fmt;

/// Why windows could not be set up, or an event could not be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A size, slide or gap is below 1.
    NotPositive,
    /// The slide is above the size, so events would fall between windows.
    SlideAboveSize,
    /// The event needs a window beyond the [limit](crate::WindowManager::set_max_open).
    TooManyWindows,
    /// The event needs a per-key watermark beyond the [limit](crate::WindowManager::set_max_open).
    TooManyKeys,
    /// What was given to [`insert_window`](crate::WindowManager::insert_window) is empty, or its
    /// times do not all have the same windows.
    WindowDoesNotFit,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Error::NotPositive => "a size, slide or gap must be above zero",
            Error::SlideAboveSize => {
                "the slide is above the size, so events would fall between windows"
            }
            Error::TooManyWindows => "too many windows are held",
            Error::TooManyKeys => "too many keys have a watermark of their own",
            Error::WindowDoesNotFit => "the window is empty, or does not fit into one slice",
        })
    }
}

impl std::error::Error for Error {}
