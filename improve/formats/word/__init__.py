"""Word files: their text, and changes to it written back as tracked changes.

package    the archive and its XML
styles     which paragraphs are headings or list items
outline    the marks that show a document's shape in its text
document   the text, and the XML behind each stretch of it
reader     a package read as a document
plan       which words and paragraphs must change to give another text
hazards    what a plan would cut through
looks      the formatting of new words and paragraphs
markup     paragraphs written back as XML
tracking   a plan written as tracked changes
comments   the reasons, as comments
proof      rejecting our changes, and checking a result
file       `WordFile`, which is all that the rest of the program uses
"""
