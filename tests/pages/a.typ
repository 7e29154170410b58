#set text(size: 9pt)

= The qqkiln <k>

It is *qqhot*, as $x_1$ and @k qqshow.

#figure(
  image("a.png"),
  caption: [A #emph[qqsmall] pot],
)
