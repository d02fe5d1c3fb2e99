//! The colours of plots. Those that are told apart stay distinct for colour-blind readers.

use plotters::style::RGBColor;

pub(crate) const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub(crate) const MUTED: RGBColor = RGBColor(0x5b, 0x66, 0x72);
pub(crate) const GREY: RGBColor = RGBColor(0x9a, 0xa4, 0xae);
pub(crate) const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub(crate) const BLUE: RGBColor = RGBColor(0x1f, 0x6f, 0xb2);
pub(crate) const RED: RGBColor = RGBColor(0xd6, 0x3c, 0x4f);

/// How many series have colours of their own.
pub const PALETTE_SIZE: usize = 7;

pub(crate) const PALETTE: [RGBColor; PALETTE_SIZE] = [
    BLUE,
    RGBColor(0xe0, 0x7b, 0x1a),
    RGBColor(0x0f, 0x9b, 0x76),
    RGBColor(0xc2, 0x5c, 0x9c),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x7a, 0x4f, 0x2b),
    RGBColor(0xc9, 0xb0, 0x12),
];

/// The colour at `share` of the way between two.
pub(crate) fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let share = share.clamp(0.0, 1.0);
    let channel =
        |from: u8, to: u8| (f64::from(from) * (1.0 - share) + f64::from(to) * share) as u8;
    RGBColor(channel(from.0, to.0), channel(from.1, to.1), channel(from.2, to.2))
}

/// From blue at 0 to red at 1, in few enough steps that dots share their colours.
pub(crate) fn low_to_high(share: f64) -> RGBColor {
    blend(BLUE, RGBColor(0xf5, 0x26, 0x56), (share * 8.0).round() / 8.0)
}
